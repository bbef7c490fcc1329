"""A trained model outside its runner: opening a checkpoint, export, quantisation and runtimes."""
