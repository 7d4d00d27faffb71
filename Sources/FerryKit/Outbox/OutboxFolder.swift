import FerryHome
import NearbyPlatform

/// The outbox as a folder: locked against a second watcher, and listed. Its calls block.
struct OutboxFolder: Sendable {
  struct Listing: Sendable {
    var items: [OutboxPath: FileStatus] = [:]
    /// The `@NAME` folders.
    var deviceFolders: [[UInt8]] = []
    var problems: [String] = []
  }

  let root: Directory

  /// `previous` is kept if it is still the folder at `path`; people delete and remake their outbox.
  init(at path: LocalPath, previous: OutboxFolder? = nil) throws {
    let found: Directory = try Directory(creating: path)
    if let previous, try previous.root.status().isSameFile(as: try found.status()) {
      self = previous
      return
    }
    try found.checkWritable()
    guard found.tryLock() else {
      throw FerryError(
        .failed, "another ferry is already watching \"\(path)\". Stop it, or choose another outbox.")
    }
    root = found
  }

  /// Ferry's own folders, which are never items.
  static func isOwn(_ name: [UInt8]) -> Bool {
    name.elementsEqual(".ferry".utf8) || DiskCrossing.token(in: name) != nil
  }

  static func isDeviceFolder(_ name: [UInt8], _ status: FileStatus) -> Bool {
    status.kind == .directory && name.count > 1 && name[0] == UInt8(ascii: "@")
  }

  func folder(holding item: OutboxPath) throws -> Directory {
    try item.folder.map(root.openDirectory) ?? root
  }

  /// Nil if the item is gone.
  func status(of item: OutboxPath) -> FileStatus? { try? folder(holding: item).status(of: item.name) }

  func list() throws -> Listing {
    var listing: Listing = Listing()
    try add(root, named: nil, to: &listing)
    for name in listing.deviceFolders {
      do {
        try add(try root.openDirectory(name), named: name, to: &listing)
      } catch {
        listing.problems.append("\(error)")
      }
    }
    return listing
  }

  private func add(_ folder: Directory, named folderName: [UInt8]?, to listing: inout Listing) throws {
    for name in try folder.names() where !Self.isOwn(name) {
      guard let status = try folder.status(of: name) else { continue }
      if folderName == nil, Self.isDeviceFolder(name, status) {
        listing.deviceFolders.append(name)
      } else {
        listing.items[OutboxPath(folder: folderName, name: name)] = status
      }
    }
  }
}

extension Settings {
  /// Refuses an outbox that would send Ferry's own folders, or send an item again and again.
  func checkOutboxStandsApart() throws {
    let box: LocalPath = try outbox.resolved()
    for (label, path) in [("Sent folder", sent), ("state folder", state), ("inbox", inbox)] {
      guard let inner = try? path.resolved(), inner.components.starts(with: box.components) else { continue }
      // An inbox that is the outbox, or a device's folder in it, passes files on, which is a fair wish.
      let below: ArraySlice<ArraySlice<UInt8>> = inner.components.dropFirst(box.components.count)
      if path == inbox, below.count <= 1, below.allSatisfy({ $0.first == UInt8(ascii: "@") }) { continue }
      throw FerryError(
        .usage, "the \(label) \"\(path)\" lies inside the outbox \"\(outbox)\". Choose separate folders.")
    }
  }
}
