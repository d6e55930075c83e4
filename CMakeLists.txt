cmake_minimum_required(VERSION 3.18)
project(gr-ris NONE) # Nothing is compiled.

# The module must go to the Python that has GNU Radio. -DPython3_EXECUTABLE=... picks another.
set(Python3_FIND_STRATEGY LOCATION)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

function(ask_python code answer)
    execute_process(
        COMMAND "${Python3_EXECUTABLE}" -c "${code}" ${ARGN}
        OUTPUT_VARIABLE output ERROR_VARIABLE error RESULT_VARIABLE failed
        OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(failed)
        message(FATAL_ERROR "${Python3_EXECUTABLE} failed on `${code}`:\n${error}")
    endif()
    set(${answer} "${output}" PARENT_SCOPE)
endfunction()

ask_python("from gnuradio import gr; print(gr.version())" gnuradio_version)
message(STATUS "Found GNU Radio ${gnuradio_version}")

if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
    ask_python("import sysconfig; print(sysconfig.get_path('data'))" python_prefix)
    set(CMAKE_INSTALL_PREFIX "${python_prefix}" CACHE PATH "Install prefix" FORCE)
endif()
ask_python([[
import os, sysconfig
print(os.path.relpath(sysconfig.get_path("purelib"), sysconfig.get_path("data")))]] python_dir)
set(GR_PYTHON_DIR "${python_dir}" CACHE STRING "Where Python packages go, under the prefix")

ask_python([[
import importlib.metadata, pathlib, re, sys, tomllib
wanted = tomllib.loads(pathlib.Path(sys.argv[1]).read_text())["project"]["dependencies"]
names = (re.match(r"[\w-]+", requirement)[0] for requirement in wanted)
print(*(name for name in names if not any(importlib.metadata.distributions(name=name))))]]
    missing "${PROJECT_SOURCE_DIR}/pyproject.toml")
if(missing)
    ask_python("import numpy; print(numpy.__version__)" numpy_version)
    message(WARNING "Before using gr-ris, run: "
        "${Python3_EXECUTABLE} -m pip install ${missing} numpy==${numpy_version}")
endif()

install(DIRECTORY python/ DESTINATION "${GR_PYTHON_DIR}" PATTERN __pycache__ EXCLUDE)
install(DIRECTORY grc/ DESTINATION share/gnuradio/grc/blocks/ris)
install(DIRECTORY examples/ DESTINATION share/gnuradio/examples/ris PATTERN __pycache__ EXCLUDE)

file(GLOB apps apps/*.py)
file(CONFIGURE OUTPUT ris-feedback
    CONTENT "#!${Python3_EXECUTABLE}\nfrom ris_feedback.cli import main\n\nraise SystemExit(main())\n")
install(PROGRAMS ${apps} "${PROJECT_BINARY_DIR}/ris-feedback" DESTINATION bin)

enable_testing()
add_test(NAME pytest COMMAND "${Python3_EXECUTABLE}" -m pytest WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(pytest PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/python;GRC_BLOCKS_PATH=${PROJECT_SOURCE_DIR}/grc")
