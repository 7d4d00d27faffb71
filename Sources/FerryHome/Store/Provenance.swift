import Nearby
import NearbyPlatform

/// The record of which keys a home has had and which machines it has run on. `Home` uses it to warn once
/// about a change, and `ferry doctor` lists recent changes.
///
/// Each key and machine is an empty marker file, whose modification time dates the change. Only the command
/// that creates a marker reports the change, so concurrent commands need no lock. Calls block, and I/O errors
/// are ignored because nothing else depends on the markers.
package struct Provenance: Sendable {
  /// A warning that the home's key or machine has changed, with advice for the user.
  package struct Change: Sendable {
    package let summary: String
    package let remedy: String
  }

  /// The empty file that records one key or machine, and the warning to give when it is new.
  private struct Marker {
    let prefix: String
    let value: String
    /// The number of markers with this prefix at which no more are created and no more changes are reported.
    let limit: Int
    let change: Change

    var name: [UInt8] { Array((prefix + value).utf8) }
  }

  private static let keyPrefix: String = "key-"

  let settings: Settings
  let id: PeerID

  private var path: LocalPath { settings.state.appending("seen") }

  /// Creates the missing markers, and returns the changes that no command has reported yet. A home's first
  /// key and first machine are not changes.
  func takeChanges() -> [Change] {
    guard let folder = try? Directory(creating: path), let names = try? folder.names() else { return [] }
    return markers.filter { marker in
      let earlier: Int = names.count { $0.starts(with: marker.prefix.utf8) }
      let isNew: Bool =
        !names.contains(marker.name) && earlier < marker.limit && (try? folder.createFile(marker.name)) != nil
      return isNew && earlier > 0
    }.map(\.change)
  }

  /// The changes of key or machine in the last two weeks, whether or not a command has reported them.
  package var recentChanges: [Change] {
    guard let folder = try? Directory(at: path), let names = try? folder.names() else { return [] }
    func time(_ name: [UInt8]) -> FileTime? { try? folder.status(of: name)?.modified }
    return markers.filter { marker in
      let others: [[UInt8]] = names.filter { $0.starts(with: marker.prefix.utf8) && $0 != marker.name }
      guard let newest = others.compactMap(time).max() else { return false }
      guard let since = time(marker.name) else { return others.count < marker.limit }
      return since >= newest && since.age < HomeLimits.changeMemory
    }.map(\.change)
  }

  /// Records that the home had an earlier key whose ID is unknown, so that the next key is reported as a
  /// change.
  static func noteLostKey(in settings: Settings) {
    _ = try? Directory(creating: settings.state.appending("seen")).createFile(Array("\(keyPrefix)lost".utf8))
  }

  private var markers: [Marker] { [key, machine].compactMap { $0 } }

  private var key: Marker {
    Marker(
      prefix: Self.keyPrefix, value: id.short, limit: HomeLimits.notedKeys,
      change: Change(
        summary: "\(settings.identity) was lost or replaced, so this device has a new ID (\(id.short)) "
          + "that its paired devices do not know",
        remedy: "Restore that file from a backup, or run `ferry pair` again with each of them."))
  }

  /// The marker for this machine, or nil if the system has no machine ID. The machine ID is confidential, so
  /// the marker holds only a digest of it.
  private var machine: Marker? {
    guard let bytes = try? KeyFile.read(at: "/etc/machine-id"), !bytes.isEmpty else { return nil }
    let digest: [UInt8] = sha256(Array("ferry home ".utf8) + bytes)
    return Marker(
      prefix: "machine-", value: digest.prefix(8).map { String($0, radix: 16) }.joined(),
      limit: HomeLimits.notedMachines,
      change: Change(
        summary: "\(settings.state) has been used on another machine. If both still use it, they are one "
          + "device to others, and a file goes to whichever answers first",
        remedy: "If it was moved or restored, do nothing. If it is a copy, remove \(settings.identity) here "
          + "and pair again."))
  }
}
