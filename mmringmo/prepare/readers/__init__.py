"""One function per kind of source. A reader lists scenes and never touches pixels."""
