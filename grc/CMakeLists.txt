file(GLOB blocks CONFIGURE_DEPENDS *.yml)
install(FILES ${blocks} DESTINATION ${CMAKE_INSTALL_DATADIR}/gnuradio/grc/blocks)
