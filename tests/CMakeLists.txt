find_package(Boost REQUIRED COMPONENTS unit_test_framework)

file(GLOB sources CONFIGURE_DEPENDS cpp/*.cc)
add_executable(sparsechan-tests ${sources})
target_compile_definitions(sparsechan-tests PRIVATE BOOST_TEST_DYN_LINK)
target_compile_options(sparsechan-tests PRIVATE -O1)
target_link_libraries(sparsechan-tests PRIVATE
    sparsechan-objects gnuradio::gnuradio-blocks Boost::unit_test_framework)
add_test(NAME cpp COMMAND sparsechan-tests)
