"""One folder for each GPU package, with all that is particular to it. The modules beside them serve every package."""
