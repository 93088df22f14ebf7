"""`python -m sbc_wsi`, the form that `torchrun -m` needs."""

from .cli import main

if __name__ == "__main__":
    main()
