"""Adapters for other libraries.

An adapter maps names, argument order and conventions. It never repairs or copies an operand, and
it declines only what its library documents as unsupported. Reproduction scripts quote these
functions, so each shows the library's own call and uses nothing of the harness but `conventions`.

Two optional hooks act in verification alone, so that they cost a benchmark nothing:
`reporting_failures()` is a context around the call, and `excuse(op, reply)` declines afterwards.
"""
