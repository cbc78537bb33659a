{{ fail "a library prints nothing" }}
