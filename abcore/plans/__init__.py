"""What the user asked for. Nothing here sees data or imports a heavy library, so `--help` is quick.

The package is not called `plan`, because `abcore.plan` is a public function.
"""
