"""The parts of Monitor, some of which other pages show too."""
