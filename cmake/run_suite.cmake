# Runs the program SUITE in FOLDER, which it empties first.
file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})
execute_process(COMMAND ${EMULATOR} ${SUITE} WORKING_DIRECTORY ${FOLDER} RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${SUITE} failed: ${status}")
endif()
file(REMOVE_RECURSE ${FOLDER})
