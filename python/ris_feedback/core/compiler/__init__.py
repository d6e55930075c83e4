"""What stands behind `core.kernels`.

    digest      Names all the code that a kernel uses
    cache       Keeps compiled kernels under that name, where no other user can change them
    standalone  Loads a kernel that is a shared library, without numba
    backend     Runs any other kernel through numba
    pieces      Compiles the functions that a kernel calls
    library     Compiles a standalone kernel
    shortcuts   Makes numba find types sooner
    lowering    Makes numba write less LLVM code
    counting    Makes a kernel count its references more cheaply

Only the last six load numba, and all that leans on its private behaviour is in them.
"""
