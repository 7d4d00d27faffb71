import FerryHome
import NearbyPlatform
import NearbyWire

/// The output of `ferry history`: a row for each transfer, followed by the files that matched the search.
struct HistoryText {
  let matches: [HistorySearch.Match]
  /// Whether the JSON lines include the matching files, which they do only for a search.
  let listsFiles: Bool

  var lines: [String] {
    let rows: [String] = table([["WHEN", "OUTCOME", "SIZE", "DEVICE", "NAME"]] + matches.map(\.record.row))
    return rows.prefix(1)
      + zip(rows.dropFirst(), matches).flatMap { row, match in [row] + match.files.map(\.line) }
  }

  var jsonLines: [String] {
    matches.map { match in
      let files: JSONObject = ["matches": listsFiles ? match.files.map(\.json) : nil]
      return (match.record.json + files).line
    }
  }
}

extension HistoryRecord {
  fileprivate var row: [String] {
    let label: String = title.map { "\"\($0)\"" } ?? name
    let note: String = detail.flatMap { $0 == title ? nil : " (\($0))" } ?? ""
    return [
      formattedLocalTime(secondsSince1970: time), outcome.rawValue, formattedSize(bytes),
      "\(direction.preposition) \(peer.label)", label + note,
    ]
  }
}

extension FileList.File {
  fileprivate var line: String {
    switch fate {
    case .arrived: "  \(printable(source)) -> \(printable(destination))"
    case .alreadyThere: "  \(printable(source)) -> \(printable(destination)) (already there)"
    case .leftOut: "  \(printable(source)) (left out)"
    }
  }
}
