"""Speed beside the peers. Each part builds contenders; `measure` checks and times them."""
