import Nearby
import NearbyPlatform

/// Which keys a home has had and which machines it has been used on, so that a change is told once.
///
/// Each is an empty file in one folder. Making the file is what tells, so commands that race need no lock, and
/// its time says when. Nothing depends on these files, so failing to read or make one is no error. Calls block.
package struct Provenance: Sendable {
  package struct Change: Sendable {
    package let summary: String
    package let remedy: String
  }

  private struct Mark {
    let prefix: String
    let value: String
    /// With this many files of its kind no more are made, and nothing more is told.
    let limit: Int
    let change: Change

    var name: [UInt8] { Array((prefix + value).utf8) }
  }

  private static let keyPrefix: String = "key-"

  let settings: Settings
  let id: PeerID

  private var path: LocalPath { settings.state.appending("seen") }

  /// The changes that no command has told yet. They now count as told.
  func takeChanges() -> [Change] {
    guard let folder = try? Directory(creating: path), let names = try? folder.names() else { return [] }
    return marks.filter { mark in
      let earlier: Int = names.count { $0.starts(with: mark.prefix.utf8) }
      let isNew: Bool =
        !names.contains(mark.name) && earlier < mark.limit && (try? folder.createFile(mark.name)) != nil
      return isNew && earlier > 0
    }.map(\.change)
  }

  /// The changes of the last weeks, told or not.
  package var recentChanges: [Change] {
    guard let folder = try? Directory(at: path), let names = try? folder.names() else { return [] }
    func time(_ name: [UInt8]) -> FileTime? { try? folder.status(of: name)?.modified }
    return marks.filter { mark in
      let others: [[UInt8]] = names.filter { $0.starts(with: mark.prefix.utf8) && $0 != mark.name }
      guard let newest = others.compactMap(time).max() else { return false }
      guard let since = time(mark.name) else { return others.count < mark.limit }
      return since >= newest && since.age < HomeLimits.changeMemory
    }.map(\.change)
  }

  /// Notes that the home once had a key whose ID is not known.
  static func noteLostKey(in settings: Settings) {
    _ = try? Directory(creating: settings.state.appending("seen")).createFile(Array("\(keyPrefix)lost".utf8))
  }

  private var marks: [Mark] { [key] + (machine.map { [$0] } ?? []) }

  private var key: Mark {
    Mark(
      prefix: Self.keyPrefix, value: id.short, limit: HomeLimits.notedKeys,
      change: Change(
        summary: "\(settings.identity) was lost or replaced, so this device has a new ID (\(id.short)) "
          + "that its paired devices do not know",
        remedy: "Restore that file from a backup, or run `ferry pair` again with each of them."))
  }

  /// Nil on a system without a machine ID. That ID is confidential, so only a digest is kept.
  private var machine: Mark? {
    guard let bytes = try? KeyFile.read(at: "/etc/machine-id"), !bytes.isEmpty else { return nil }
    let digest: [UInt8] = sha256(Array("ferry home ".utf8) + bytes)
    return Mark(
      prefix: "machine-", value: digest.prefix(8).map { String($0, radix: 16) }.joined(),
      limit: HomeLimits.notedMachines,
      change: Change(
        summary: "\(settings.state) has been used on another machine. If both still use it, they are one "
          + "device to others, and a file goes to whichever answers first",
        remedy: "If it was moved or restored, do nothing. If it is a copy, remove \(settings.identity) here "
          + "and pair again."))
  }
}
