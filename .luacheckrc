-- Redis runs Lua 5.1. `keys` stands for crawler/frontier/keys.py, whose values scripts.py writes into each script.
std = "lua51"
read_globals = {"ARGV", "KEYS", "bit", "cmsgpack", "keys", "redis", "struct"}
max_line_length = 120

-- What a library file defines at its top level without `local` may be used in every other file.
files["crawler/frontier/lua/lib"] = {allow_defined_top = true}
