#pragma once

#include <span>
#include <string_view>

namespace gapless::status_page {

struct PageAsset {
  std::string_view name;
  std::string_view text;
};

// The files of web/. The build defines it, through embed.cmake.
std::span<const PageAsset> PageAssets();

}  // namespace gapless::status_page
