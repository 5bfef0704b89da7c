"""The entry points. They check arguments and put the layers together."""
