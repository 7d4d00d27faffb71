import FerryHome
import NearbyPlatform
import NearbyPlatformStorage

/// The outbox as a folder: locked against a second watcher, and listed. Its calls block.
struct OutboxFolder: Sendable {
  struct Listing: Sendable {
    var items: [(path: OutboxPath, status: FileStatus)] = []
    /// The `@NAME` folders.
    var deviceFolders: [[UInt8]] = []
    /// Why some of those could not be listed.
    var unread: [[UInt8]: String] = [:]
    /// The folders in which a move to another disk has left its traces.
    var crossed: [Directory] = []
  }

  let root: Directory
  let isRemote: Bool
  private let rules: OutboxRules

  /// `previous` is kept if it is still the folder at that path; people delete and remake their outbox.
  init(_ anchor: AnchoredFolder, rules: OutboxRules, previous: OutboxFolder? = nil) throws {
    let found: Directory = try anchor.open()
    if let previous, (try? previous.root.status())?.isSameFile(as: try found.status()) == true {
      self = previous
      return
    }
    try found.checkWritable()
    guard found.tryLock() else {
      throw FerryError(
        .failed, "another ferry is already watching \"\(anchor.path)\". Stop it, or choose another outbox.")
    }
    root = found
    isRemote = found.isRemote
    self.rules = rules
  }

  /// For a look by a command that does not watch it.
  init(lookingAt path: LocalPath, rules: OutboxRules) throws {
    root = try Directory(at: path)
    isRemote = root.isRemote
    self.rules = rules
  }

  /// Ferry's own folders, which are never items.
  static func isOwn(_ name: [UInt8]) -> Bool {
    name.starts(with: ".ferry".utf8) && (name.count == 6 || DiskCrossing.token(in: name) != nil)
  }

  /// NAS boxes leave folders such as `@eaDir`, which name no device.
  func isDeviceFolder(_ path: OutboxPath, _ status: FileStatus) -> Bool {
    path.folder == nil && status.kind == .directory && path.name.count > 1
      && path.name[0] == UInt8(ascii: "@")
      && !matchesAnyGlob(path.name, rules.ignore)
  }

  func list() throws -> Listing {
    var listing = Listing()
    try add(root, named: nil, to: &listing)
    for name in listing.deviceFolders {
      do {
        try add(try root.openDirectory(name), named: name, to: &listing)
      } catch {
        listing.unread[name] = "\(error)"
      }
    }
    return listing
  }

  private func add(_ folder: Directory, named folderName: [UInt8]?, to listing: inout Listing) throws {
    let names: [[UInt8]] = try folder.names()
    if names.contains(where: { DiskCrossing.token(in: $0) != nil }) { listing.crossed.append(folder) }
    for name in names where !Self.isOwn(name) {
      guard let status = try folder.status(of: name) else { continue }
      let path = OutboxPath(folder: folderName, name: name)
      if isDeviceFolder(path, status) {
        listing.deviceFolders.append(name)
      } else {
        listing.items.append((path, status))
      }
    }
  }
}

extension Settings {
  /// Refuses an outbox that would send Ferry's own folders, or send an item again and again.
  func checkApart(outboxAt place: LocalPath? = nil) throws {
    let box: LocalPath = place ?? outbox.resolvedAsFarAsItExists
    for (label, path) in [("Sent folder", sent), ("state folder", state), ("inbox", inbox)] {
      let inner: LocalPath = path.resolvedAsFarAsItExists
      guard inner.components.starts(with: box.components) else { continue }
      // An inbox that is the outbox, or a device's folder in it, passes files on, which is a fair wish.
      let below: ArraySlice<ArraySlice<UInt8>> = inner.components.dropFirst(box.components.count)
      if path == inbox, below.count <= 1, below.allSatisfy({ $0.first == UInt8(ascii: "@") }) { continue }
      throw FerryError(
        .usage, "the \(label) \"\(path)\" lies inside the outbox \"\(outbox)\". Choose separate folders.")
    }
  }
}

extension LocalPath {
  fileprivate var resolvedAsFarAsItExists: LocalPath {
    (try? resolved()) ?? (components.count > 1 ? parent.resolvedAsFarAsItExists.appending(name) : self)
  }
}
