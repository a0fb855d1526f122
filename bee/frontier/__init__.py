"""Redis and its Lua: what is about to be requested, and who may request it."""
