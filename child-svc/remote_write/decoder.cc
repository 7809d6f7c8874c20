#include "child-svc/remote_write/decoder.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "child-svc/input/proto_fields.h"
#include "child-svc/remote_write/histogram_decoder.h"
#include "common/base/status.h"
#include "common/http/http.h"

namespace gapless::child {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using RawMetadata = RemoteWriteVisitor::RawMetadata;

constexpr pbf_wire_type kBytes = pbf_wire_type::length_delimited;
constexpr pbf_wire_type kVarint = pbf_wire_type::varint;

// Field numbers from protos/prometheus. The code spells out 1 and 2 where a message is a plain
// pair: name and value, value and time, or labels and samples.
constexpr uint32_t kV1Series = 1;
constexpr uint32_t kV1Family = 3;
constexpr uint32_t kV1Help = 4;
constexpr uint32_t kV1Exemplar = 3;
constexpr uint32_t kV1Histogram = 4;
constexpr uint32_t kV2Symbol = 4;
constexpr uint32_t kV2Series = 5;
constexpr uint32_t kV2Histogram = 3;
constexpr uint32_t kV2Exemplar = 4;
constexpr uint32_t kV2Metadata = 5;
constexpr uint32_t kV2Help = 3;

bool IsAt(const pbf_reader& message, uint32_t field, pbf_wire_type type = kBytes) {
  return message.tag() == field && message.wire_type() == type;
}

// The time is in the field after the value.
Point ReadSample(pbf_reader sample, uint32_t value_field = 1) {
  Point point;
  while (sample.next()) {
    if (IsAt(sample, value_field, pbf_wire_type::fixed64)) {
      point.bits = sample.get_fixed64();
    } else if (IsAt(sample, value_field + 1, kVarint)) {
      point.time = FromUnixMillis(sample.get_int64());
    } else {
      sample.skip();
    }
  }
  return point;
}

pbf_reader After(std::string_view start, const pbf_reader& message) {
  return {message.data().data() + start.size(), message.length() - start.size()};
}

// Returns the bytes of the labels at the start of `series`, or nothing if more labels follow later.
// `likely` is a guess at the result. A right guess saves walking over the labels one by one.
std::string_view SpellingOf(const pbf_reader& series, std::string_view likely) {
  const std::string_view bytes(series.data().data(), series.length());
  if (!likely.empty() && bytes.starts_with(likely) && !After(likely, series).next(1, kBytes)) {
    return likely;
  }
  std::string_view spelling;
  for (pbf_reader field = series; field.next() && IsAt(field, 1);) {
    spelling = {bytes.begin(), TakeBytes(field).end()};
  }
  return After(spelling, series).next(1, kBytes) ? std::string_view() : spelling;
}

// The versions share no field number. Without this error, a message of the wrong version would
// decode as empty, and the sender would be told that its samples are stored.
absl::Status OtherVersion(const char* version) {
  return http::HttpError(415, absl::StrCat("the body is remote write ", version,
                                           ", but its Content-Type names the other version"));
}

class Decoder {
 public:
  explicit Decoder(RemoteWriteVisitor& visitor) : visitor_(visitor) {}

  absl::Status ReadV1(const pbf_reader& request) {
    for (pbf_reader field = request; field.next();) {
      if (IsAt(field, kV2Series)) return OtherVersion("2.0");
      IsAt(field, kV1Family) ? ReadFamily(field.get_message()) : field.skip();
    }
    for (pbf_reader field = request; field.next(kV1Series, kBytes);) {
      const pbf_reader series = field.get_message();
      const std::string_view spelling = SpellingOf(series, visitor_.LikelySpelling());
      GAPLESS_ASSIGN_OR_RETURN(const bool is_known, visitor_.OnSpelling(spelling));
      if (!is_known) GAPLESS_RETURN_IF_ERROR(visitor_.OnSeries(ReadLabels(series), {}));
      GAPLESS_RETURN_IF_ERROR(ReadData(After(spelling, series), RemoteWriteVersion::k1));
    }
    return absl::OkStatus();
  }

  absl::Status ReadV2(const pbf_reader& request) {
    for (pbf_reader field = request; field.next();) {
      if (IsAt(field, kV1Series)) return OtherVersion("1.0");
      IsAt(field, kV2Symbol) ? symbols_.push_back(TakeBytes(field)) : field.skip();
      if (symbols_.size() > kMaxRemoteWriteSymbols) {
        return http::HttpError(
            413, absl::StrCat("more symbols than the limit of ", kMaxRemoteWriteSymbols));
      }
    }
    if (!symbols_.empty() && !symbols_.front().empty()) {
      return absl::InvalidArgumentError("the first symbol is not the empty string");
    }
    for (pbf_reader field = request; field.next(kV2Series, kBytes);) {
      const pbf_reader series = field.get_message();
      const RawMetadata metadata = ReadReferences(series);
      GAPLESS_RETURN_IF_ERROR(visitor_.OnSeries(ResolveLabels(), metadata));
      GAPLESS_RETURN_IF_ERROR(ReadData(series, RemoteWriteVersion::k2));
    }
    return absl::OkStatus();
  }

 private:
  std::span<Label> ReadLabels(pbf_reader series) {
    labels_.clear();
    while (labels_.size() <= kMaxLabels && series.next(1, kBytes)) {
      labels_.push_back(ReadLabel(series.get_message()));
    }
    return labels_;
  }

  void ReadFamily(pbf_reader family) {
    std::string_view name;
    RawMetadata metadata;
    while (family.next()) {
      if (IsAt(family, 1, kVarint)) {
        metadata.type = family.get_uint32();
      } else if (IsAt(family, 2)) {
        name = TakeBytes(family);
      } else if (IsAt(family, kV1Help)) {
        metadata.help = TakeBytes(family);
      } else {
        family.skip();
      }
    }
    visitor_.OnFamily(name, metadata);
  }

  // Reads a version 2 series' or exemplar's references.  Those of the labels go to `references_`.
  RawMetadata ReadReferences(pbf_reader series) {
    references_.clear();
    const auto add = [&](uint32_t reference) {
      if (references_.size() < 2 * (kMaxLabels + 1)) references_.push_back(reference);
    };
    RawMetadata metadata;
    while (series.next()) {
      if (IsAt(series, 1)) {
        for (const uint32_t reference : series.get_packed_uint32()) add(reference);
      } else if (IsAt(series, 1, kVarint)) {
        add(series.get_uint32());
      } else if (IsAt(series, kV2Metadata)) {
        metadata = ReadMetadata(series.get_message());
      } else {
        series.skip();
      }
    }
    return metadata;
  }

  RawMetadata ReadMetadata(pbf_reader message) const {
    RawMetadata metadata;
    while (message.next()) {
      if (IsAt(message, 1, kVarint)) {
        metadata.type = message.get_uint32();
      } else if (IsAt(message, kV2Help, kVarint)) {
        const uint32_t help = message.get_uint32();
        if (help < symbols_.size()) metadata.help = symbols_[help];
      } else {
        message.skip();
      }
    }
    return metadata;
  }

  absl::StatusOr<std::span<Label>> ResolveLabels() {
    const auto is_known = [&](uint32_t reference) { return reference < symbols_.size(); };
    if (references_.size() % 2 != 0 || !std::ranges::all_of(references_, is_known)) {
      return absl::InvalidArgumentError("labels_refs are not pairs of indexes into symbols");
    }
    labels_.clear();
    for (size_t i = 0; i < references_.size(); i += 2) {
      labels_.push_back({symbols_[references_[i]], symbols_[references_[i + 1]]});
    }
    return std::span(labels_);
  }

  absl::Status ReadData(pbf_reader series, RemoteWriteVersion version) {
    const bool is_v1 = version == RemoteWriteVersion::k1;
    while (series.next()) {
      if (IsAt(series, 2)) {
        GAPLESS_RETURN_IF_ERROR(visitor_.OnSample(ReadSample(series.get_message())));
      } else if (IsAt(series, is_v1 ? kV1Histogram : kV2Histogram)) {
        Time time;
        const absl::StatusOr<Histogram> histogram = DecodeHistogram(series.get_message(), time);
        GAPLESS_RETURN_IF_ERROR(visitor_.OnHistogram(time, histogram));
      } else if (IsAt(series, is_v1 ? kV1Exemplar : kV2Exemplar)) {
        const pbf_reader exemplar = series.get_message();
        if (!is_v1) ReadReferences(exemplar);
        GAPLESS_RETURN_IF_ERROR(visitor_.OnExemplar(
            ReadSample(exemplar, 2), is_v1 ? ReadLabels(exemplar) : ResolveLabels()));
      } else {
        series.skip();
      }
    }
    return absl::OkStatus();
  }

  RemoteWriteVisitor& visitor_;
  std::vector<std::string_view> symbols_;
  std::vector<uint32_t> references_;
  std::vector<Label> labels_;
};

}  // namespace

absl::Status DecodeRemoteWrite(RemoteWriteVersion version, std::string_view message,
                               RemoteWriteVisitor& visitor) {
  const pbf_reader request = ReaderOf(message);
  Decoder decoder(visitor);
  try {
    return version == RemoteWriteVersion::k1 ? decoder.ReadV1(request) : decoder.ReadV2(request);
  } catch (const protozero::exception& error) {
    return absl::InvalidArgumentError(absl::StrCat("the body is not protobuf: ", error.what()));
  }
}

}  // namespace gapless::child
