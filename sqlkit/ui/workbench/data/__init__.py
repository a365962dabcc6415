"""What the Workbench page works with: forms, jobs, history and saved queries."""
