"""From images and whole scenes to maps, boxes and classes. Needs no torch."""
