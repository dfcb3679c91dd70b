"""What is kept of a folder so that it can be searched, and keeping that up to date."""
