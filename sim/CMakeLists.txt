add_subdirectory(fabric)
add_subdirectory(preload)
add_subdirectory(umad)
