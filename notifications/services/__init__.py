"""How a message reaches each kind of receiver."""
