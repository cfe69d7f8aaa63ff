"""The only code of ours that runs in the sandbox, on the phase's interpreter: Python 3.8 or later."""
