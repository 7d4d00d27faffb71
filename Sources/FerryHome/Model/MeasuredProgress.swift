import NearbyPlatform

/// The progress figures that a single transfer and a whole drop have in common. The progress bars, `ferry
/// status` and the desktop window format both through this protocol.
package protocol MeasuredProgress {
  var direction: TransferStatus.Direction { get }
  var peer: Device { get }
  var phase: TransferStatus.Phase { get }
  var reason: String? { get }
  var bytes: Int64 { get }
  var total: Int64? { get }
  var bytesPerSecond: Int64? { get }
}

/// The progress figures, formatted for the user.
extension MeasuredProgress {
  /// The completed part, from 0 to 1. It is nil if the total is unknown, as for a stream.
  package var fraction: Double? {
    guard let total else { return nil }
    return total > 0 ? min(max(Double(bytes) / Double(total), 0), 1) : 0
  }
  package var percent: String? { fraction.map { "\(Int($0 * 100))%" } }
  package var rate: String? { bytesPerSecond.map { formattedSize($0) + "/s" } }

  /// The bytes done and the total, both in the total's unit, such as `230/512 MB`.
  package var amount: String {
    guard let total, let fraction else { return formattedSize(bytes) }
    let whole: String = formattedSize(total)
    let number: Substring = whole.prefix { $0 != " " }
    let tenths = Int((Double(number) ?? 0) * 10 * fraction + 0.5)
    return "\(tenths / 10)\(number.contains(".") ? ".\(tenths % 10)" : "")/\(whole)"
  }

  package var timeLeft: String? {
    guard let total, let bytesPerSecond, bytesPerSecond > 0 else { return nil }
    return formattedTime(
      seconds: (max(0, Double(total) - Double(bytes)) / Double(bytesPerSecond)).rounded(.up))
  }

  /// The progress for output without bars, such as `45%, 230/512 MB, 48.2 MB/s, 0:06 left`.
  package var progressText: String {
    let moving: [String?] = phase == .active ? [rate, timeLeft.map { "\($0) left" }] : []
    return ([percent, amount] + moving).compactMap { $0 }.joined(separator: ", ")
  }

  /// The direction and the other device, such as `to bob` or `from bob`.
  package var route: String { "\(direction.preposition) \(peer.label)" }

  /// Whether the other device has paused the work. Only such a pause has a `reason`.
  package var isPausedThere: Bool { phase == .paused && reason != nil }
}

extension QueueStatus: MeasuredProgress {
  /// The number of finished items and of all items, such as `212 of 600 files`.
  package var countText: String { "\(itemsDone) of \(counted(items, "file"))" }
}

extension TransferStatus: MeasuredProgress {
  /// The transfer's size for the user, such as `120 files, 3.4 GB`. If files were not sent, it has the form
  /// `3.4 GB: 3 files sent, 6 already there, 1 left out`.
  package var extent: String {
    let size: String = total.map(formattedSize) ?? "size unknown"
    if let counts, !counts.exceptions.isEmpty {
      let moved: String = "\(counted(counts.sent, "file")) \(direction == .outgoing ? "sent" : "new")"
      return "\(size): " + ([moved] + counts.exceptions).joined(separator: ", ")
    }
    return (entryCount > 1 ? "\(counted(fileCount ?? entryCount, "file")), \(size)" : size) + updateNote
  }

  /// A clause that gives the number of files that an offered update would move aside. It is empty for any
  /// other transfer.
  package var updateNote: String {
    guard let movesAside else { return "" }
    let files: String = movesAside == 0 ? "no file" : "about \(counted(movesAside, "file"))"
    return ", an update that moves \(files) aside"
  }
}

extension TransferStatus.Direction {
  package var preposition: String { self == .outgoing ? "to" : "from" }
}
