"""Any grammar to a kernel's arrays, and the kernel's counts back to its rules."""
