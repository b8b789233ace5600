"""`python -m vqa_core` is `vqa`. `accelerate launch -m` needs it in this form."""

from vqa_core.cli import main

main()
