"""`python -m demo` is `vqa-demo`."""

from demo.main import main

main()
