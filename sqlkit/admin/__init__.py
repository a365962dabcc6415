"""Looking after a workspace: `doctor`, `setup`, `backup` and `restore`."""
