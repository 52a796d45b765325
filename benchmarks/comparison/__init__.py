"""Four tools, each as its own process, against one served sandbox that runs at the pace of the wall clock."""
