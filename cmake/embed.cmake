# Writes NAME.inc.h into `folder`. It has the text of a source NAME.inc as the array of bytes NAME,
# with the files beside it that it includes in their places.
function(ag_embed source folder)
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(beside ${source} DIRECTORY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  while(text MATCHES "#include \"([a-z_.]+)\"\n")
    set(line "${CMAKE_MATCH_0}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${beside}/${CMAKE_MATCH_1})
    file(READ ${beside}/${CMAKE_MATCH_1} included)
    string(REPLACE "${line}" "${included}" text "${text}")
  endwhile()
  string(HEX "${text}" digits)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  file(CONFIGURE OUTPUT ${folder}/${name}.inc.h
       CONTENT "static const unsigned char ${name}[] = {${bytes}};\n")
endfunction()
