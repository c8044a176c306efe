"""OpenPBS and PBS Professional, through their commands and the files of the server's host."""
