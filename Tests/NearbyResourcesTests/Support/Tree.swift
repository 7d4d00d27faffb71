import FerryTestSupport
import NearbyPlatform

/// A folder's contents as a value, with names as bytes.
struct Tree: Equatable, Sendable, ExpressibleByDictionaryLiteral, CustomStringConvertible {
  enum Item: Equatable, Sendable, ExpressibleByStringLiteral {
    case file([UInt8])
    case folder
    case link(String)

    init(stringLiteral text: String) { self = .file(Array(text.utf8)) }

    static func random(_ count: Int, seed: UInt64 = 1) -> Item {
      var generator = SeededGenerator(seed: seed)
      return .file(generator.bytes(count))
    }

    var bytes: [UInt8] { if case .file(let bytes) = self { bytes } else { [] } }

    static func == (left: Item, right: Item) -> Bool {
      switch (left, right) {
      case (.folder, .folder): true
      case (.link(let left), .link(let right)): left == right
      case (.file(let left), .file(let right)): sha256(left) == sha256(right)
      default: false
      }
    }
  }

  private(set) var items: [LocalPath: Item] = [:]

  init(dictionaryLiteral elements: (LocalPath, Item)...) {
    for (path, item) in elements { self[path] = item }
  }

  /// What a user sees in `path`: everything but the staging folder.
  init(reading path: LocalPath) throws {
    func read(_ folder: Directory, at prefix: LocalPath) throws {
      for name in try folder.names() where prefix != "" || name != Array(".ferry".utf8) {
        let path = prefix.appending(name)
        switch try folder.status(of: name)?.kind {
        case .file: items[path] = .file(try folder.openFile(name).contents())
        case .symlink:
          items[path] = .link(String(decoding: try folder.symlinkTarget(of: name), as: UTF8.self))
        case .directory:
          items[path] = .folder
          try read(try folder.openDirectory(name), at: path)
        default: break
        }
      }
    }
    try read(try Directory(at: path), at: "")
  }

  /// Setting an item adds the folders above it.
  subscript(path: LocalPath) -> Item? {
    get { items[path] }
    set {
      items[path] = newValue
      if path.components.count > 1 { self[path.parent] = .folder }
    }
  }

  var roots: [LocalPath] { items.keys.filter { $0.components.count == 1 } }

  var description: String {
    items.map { "\($0.key): \($0.value.bytes.count)" }.sorted().joined(separator: ", ")
  }

  func merging(_ other: Tree) -> Tree {
    var merged = self
    merged.items.merge(other.items) { $1 }
    return merged
  }

  func write(to root: LocalPath) throws {
    _ = try Directory(creating: root)
    for (path, item) in items.sorted(by: { $0.key.bytes.count < $1.key.bytes.count }) {
      let folder = try Directory(at: root.appending(path.bytes).parent)
      switch item {
      case .folder: try folder.makeDirectoryIfAbsent(path.name)
      case .link(let target): try folder.makeSymlink(path.name, to: Array(target.utf8))
      case .file(let bytes):
        try folder.remove(path.name)
        try bytes.withUnsafeBytes { try folder.createFile(path.name).write($0, at: 0) }
      }
    }
  }
}

extension File {
  func contents() throws -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: Int(try status().size))
    _ = try bytes.withUnsafeMutableBytes { try read(into: $0, at: 0) }
    return bytes
  }
}
