import NearbyPlatform

/// A transfer, or a queue of them.
package protocol Measured {
  var direction: TransferStatus.Direction { get }
  var peer: Device { get }
  var phase: TransferStatus.Phase { get }
  var reason: String? { get }
  var bytes: Int64 { get }
  var total: Int64? { get }
  var bytesPerSecond: Int64? { get }
}

/// The numbers as people read them.
extension Measured {
  /// Nil for a stream.
  package var fraction: Double? { total.map { $0 > 0 ? min(max(Double(bytes) / Double($0), 0), 1) : 0 } }
  package var percent: String? { fraction.map { "\(Int($0 * 100))%" } }
  package var rate: String? { bytesPerSecond.map { formattedSize($0) + "/s" } }

  /// `230/512 MB`, both in the unit of the total.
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

  /// For plain lines: `45%, 230/512 MB, 48.2 MB/s, 0:06 left`.
  package var progressText: String {
    let moving: [String?] = phase == .active ? [rate, timeLeft.map { "\($0) left" }] : []
    return ([percent, amount] + moving).compactMap { $0 }.joined(separator: ", ")
  }

  /// `to bob` or `from bob`.
  package var route: String { "\(direction.preposition) \(peer.label)" }

  /// A pause on this device needs no reason.
  package var isPausedThere: Bool { phase == .paused && reason != nil }
}

extension QueueStatus: Measured {
  /// `212 of 600 files`.
  package var countText: String { "\(itemsDone) of \(counted(items, "file"))" }
}

extension TransferStatus: Measured {
  /// `120 files, 3.4 GB`, or on arrival `3.4 GB: 3 files sent, 6 already there, 1 left out`.
  package var extent: String {
    let size: String = total.map(formattedSize) ?? "size unknown"
    if let counts, !counts.exceptions.isEmpty {
      let moved: String = "\(counted(counts.sent, "file")) \(direction == .outgoing ? "sent" : "new")"
      return "\(size): " + ([moved] + counts.exceptions).joined(separator: ", ")
    }
    return (entryCount > 1 ? "\(counted(fileCount ?? entryCount, "file")), \(size)" : size) + updateNote
  }

  /// Empty unless this is the question about an update.
  package var updateNote: String {
    movesAside.map { ", an update that moves \($0 == 0 ? "no file" : "about \(counted($0, "file"))") aside" }
      ?? ""
  }
}

extension TransferStatus.Direction {
  package var preposition: String { self == .outgoing ? "to" : "from" }
}

/// At most six columns: `0:06`, `59:59`, `3h05m`, `12d`.
package func formattedTime(seconds: Double) -> String {
  let whole = Int(min(max(seconds, 0), 999 * 86400))
  if whole < 3600 { return "\(whole / 60):\(twoDigits(whole % 60))" }
  return whole < 100 * 3600 ? "\(whole / 3600)h\(twoDigits(whole / 60 % 60))m" : "\(whole / 86400)d"
}

package func counted(_ count: Int, _ noun: String) -> String { "\(count) \(noun)\(count == 1 ? "" : "s")" }

private func twoDigits(_ number: Int) -> String { number < 10 ? "0\(number)" : "\(number)" }
