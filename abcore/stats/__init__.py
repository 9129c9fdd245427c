"""The statistics: arrays in and arrays out, with no knowledge of files or charts."""
