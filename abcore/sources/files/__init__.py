"""Files and folders, in every format that abcore reads."""
