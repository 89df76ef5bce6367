"""The modules on a GPU. The files beside this folder document the maths."""
