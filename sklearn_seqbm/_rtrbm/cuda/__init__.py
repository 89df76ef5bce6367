"""The RTRBMs on a GPU, where a kernel runs whole sequences and no prefixes are shared."""
