"""Text output: one module for each folder of `capabilities/`, and in it one function named after each command.

`cortex research start` is in `capabilities/ai/`, so `research_start` in `ai.py` prints its result. Result types are
imported only under TYPE_CHECKING, so that printing one command does not load the others. `cortex mcp` is in `setup.py`.
"""
