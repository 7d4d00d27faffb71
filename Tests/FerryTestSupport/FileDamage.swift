import Foundation

/// What a failing disk or a careless copy does to a database.
package enum FileDamage: CaseIterable, Sendable {
  case cutInHalf
  case allZeroed
  /// The file still opens, since its first page holds the header and the schema.
  case laterPagesZeroed

  /// Changes the file in place.
  package func apply(to path: String) throws {
    let file = try FileHandle(forUpdating: URL(filePath: path))
    let size: UInt64 = try file.seekToEnd()
    switch self {
    case .cutInHalf: try file.truncate(atOffset: size / 2)
    case .allZeroed, .laterPagesZeroed:
      try file.truncate(atOffset: self == .allZeroed ? 0 : 4096)
      try file.truncate(atOffset: size)
    }
    try file.close()
  }
}
