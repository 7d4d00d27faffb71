import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// Maintains an `@NAME` folder in the outbox for each trusted device and each group.
///
/// `OutboxWatcher` uses this type at each scan, and commands use it when they change the known devices. The
/// folders must exist, or `mv FILE Outbox/@NAME` would create a file of that name, which the next `mv`
/// overwrites. The instance methods block.
struct DeviceFolders {
  let root: Directory
  let devices: [Device]

  /// Renames and creates `@NAME` folders after the known devices have changed from `before`. This applies to
  /// every watched outbox, or to the configured outbox if none is watched. Errors are ignored.
  static func follow(_ before: [Device], in home: Home) async {
    let devices: [Device] = home.store.devices
    guard devices.folderNames != before.folderNames else { return }
    let watched: [LocalPath] = (try? await ControlClient(home).services().compactMap(\.outbox)) ?? []
    await onBlockingThreads {
      for path in watched.isEmpty ? [home.settings.outbox] : watched {
        // Errors are ignored here, because the watcher tries again and warns if that fails too.
        guard let root = try? AnchoredFolder(path, notes: home.settings.state).open() else { continue }
        let folders = DeviceFolders(root: root, devices: devices)
        folders.rename(from: before)
        try? folders.makeMissing()
      }
    }
  }

  var areComplete: Bool { devices.folderNames.allSatisfy { (try? root.status(of: $0)) != nil } }

  func makeMissing() throws {
    for name in devices.folderNames { try root.makeDirectoryIfAbsent(name) }
  }

  /// Moves each file that has the name of a device's folder into a new folder of that name.
  func encloseStrayFiles() throws {
    for name in try root.names() where try devices.areNamed(by: name) && root.status(of: name)?.kind == .file
    {
      // The temporary folder is not hidden, so that `ferry status` lists it if a crash leaves the file there.
      let draft: [UInt8] = name + " (\(randomName(bytes: 2)))".utf8
      try root.makeDirectory(draft)
      try root.move(name, to: try root.openDirectory(draft), mayLink: false)
      try root.rename(draft, to: name, in: root)
    }
  }

  private func rename(from before: [Device]) {
    for device in devices where device.isTrusted {
      guard let old = before.first(where: { $0.id == device.id && $0.isTrusted }), old.name != device.name
      else { continue }
      let name = Array("@\(old.name)".utf8)
      guard (try? root.status(of: name))?.kind == .directory else { continue }
      // A rename replaces only an empty folder. If both folders hold items, the items stay where they are and
      // keep their device.
      if (try? root.rename(name, to: Array("@\(device.name)".utf8), in: root, replacing: true)) == nil {
        try? root.removeEmptyDirectory(name)
      }
    }
  }
}

extension [Device] {
  /// Returns whether `name` is `@` followed by the name of a trusted device or a group, in any letter case.
  func areNamed(by name: [UInt8]) -> Bool {
    guard name.first == UInt8(ascii: "@") else { return false }
    let word: String = printable(name.dropFirst())
    return group(named: word) != nil || contains { $0.isTrusted && $0.isNamed(word) }
  }

  fileprivate var folderNames: Set<[UInt8]> {
    let trusted: [Device] = filter(\.isTrusted)
    let names: [String] =
      trusted.map(\.name) + groups.map(\.name) + (trusted.count > 1 ? [DeviceGroup.everyone] : [])
    return Set(names.map { [UInt8]("@\($0)".utf8) })
  }
}
