# Writes OUTPUT, a C++ file in which PageAssets() gives the bytes of FILES.
foreach(file ${FILES})
  cmake_path(GET file FILENAME name)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${name}\", \"${escaped}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"parent-svc/status_page/assets.h\"

std::span<const gapless::status_page::PageAsset> gapless::status_page::PageAssets() {
  static constexpr PageAsset kAssets[] = {
${entries}  };
  return kAssets;
}
")
