"""Every option, declared once. Nothing here loads a heavy library, so `--help` is quick."""
