include(GNUInstallDirs)

install(TARGETS gapless-child gapless-parent gaplessctl COMPONENT programs)
set(shells ${PROJECT_SOURCE_DIR}/common/ctl/shells)
install(FILES ${shells}/gaplessctl.bash RENAME gaplessctl COMPONENT programs
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${shells}/gaplessctl.fish COMPONENT programs
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh looks in the first under /usr, and any zsh in the second under /usr/local.
foreach(directory vendor-completions site-functions)
  install(FILES ${shells}/gaplessctl.zsh RENAME _gaplessctl COMPONENT programs
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${directory})
endforeach()
install(PROGRAMS gapless-rules.sh TYPE BIN RENAME gapless-rules COMPONENT programs)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC COMPONENT programs)
# Laid out as in the sources, so that the pages' links hold.
set(monitoring helm/gapless/files)
install(FILES ${PROJECT_SOURCE_DIR}/${monitoring}/alerts.yml
        ${PROJECT_SOURCE_DIR}/${monitoring}/dashboard.json
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/${monitoring} COMPONENT programs)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT programs)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/protos/gapless DESTINATION ${CMAKE_INSTALL_DOCDIR}/protos
        COMPONENT programs)

# Only the .deb has these, since dpkg keeps an edited config file and `cmake --install` would not.
set(debian_only COMPONENT debian EXCLUDE_FROM_ALL)
foreach(role child parent)
  configure_file(gapless.service.in gapless-${role}.service @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gapless-${role}.service
          DESTINATION /lib/systemd/system ${debian_only})
  install(FILES ${role}.toml DESTINATION /etc/gapless ${debian_only})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright ${debian_only})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} gapless programs /
                                 ${PROJECT_BINARY_DIR} gapless debian /)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Gapless maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicates per-second metrics without holes")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A child collects metrics and keeps them. A parent copies many children over
gRPC, and fills in whatever an outage left out.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "curl, jq, victoria-metrics") # For gapless-rules.
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
