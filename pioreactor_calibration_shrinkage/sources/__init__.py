"""The live cluster and the files, behind one small interface."""
