import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// A ZIP archive of a range of a source's entries, generated while it is read. `Catalog` opens one for each
/// download of a folder or of all items. It produces exactly `length` bytes, and keeps only an offset and a
/// checksum in memory for each member.
final class ZipStream: Download {
  /// The part of the archive to generate next. The number is a member's position in the archive.
  private enum Stage {
    case header(Int)
    case block(Int, SourceFile)
    case trailer(Int)
    case listing(Int)
    case done
  }

  let length: Int64
  private let source: SourceTree
  private let indices: [Int]
  /// The number of bytes that are left out at the start of each member's path.
  private let omittedBytes: Int
  /// The byte range of the central directory in the archive.
  private let directory: Range<Int64>
  private var offsets: [Int64] = []
  private var checksums: [UInt32]
  private var stage: Stage = .header(0)
  /// The bytes of the current header or record that have not been read yet.
  private var pending: ArraySlice<UInt8> = []
  /// The file content that follows `pending`: the member's position, its open file, and the number of unread
  /// bytes in the current block.
  private var content: (position: Int, file: SourceFile, count: Int)?

  init(_ indices: some Collection<Int>, of source: SourceTree, omittedBytes: Int = 0) {
    self.source = source
    self.indices = Array(indices)
    self.omittedBytes = omittedBytes
    checksums = Array(repeating: 0, count: indices.count)
    var offset: Int64 = 0
    var listings: Int64 = 0
    for index in indices {
      let member = ZipMember(index, of: source, omittedBytes: omittedBytes)
      offsets.append(offset)
      listings += Int64(member.listing(checksum: 0, offset: offset).count)
      offset += member.length
    }
    directory = offset..<offset + listings
    length = directory.upperBound + Int64(ZipMember.ending(count: indices.count, directory: directory).count)
  }

  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    var filled: Int = 0
    while filled < buffer.count {
      let room: UnsafeMutableRawBufferPointer = .init(rebasing: buffer[filled...])
      if !pending.isEmpty {
        let count: Int = min(room.count, pending.count)
        room.copyBytes(from: pending.prefix(count))
        pending = pending.dropFirst(count)
        filled += count
      } else if let (position, file, unread) = content, unread > 0 {
        let count: Int = try file.read(into: .init(rebasing: room.prefix(unread)))
        content?.count -= count
        checksums[position] = crc32(continuing: checksums[position], .init(rebasing: room[..<count]))
        filled += count
      } else if try !advance() {
        break
      }
    }
    return filled
  }

  /// Reads and discards up to `count` bytes, and returns their number. The content must be read, because its
  /// checksums appear later in the archive.
  func skip(_ count: Int64) throws -> Int64 {
    let scratch = Buffer(capacity: Int(min(count, Int64(Buffer.pooledCapacity))))
    return Int64(try scratch.withStorage { try read(into: $0) })
  }

  /// Generates the next part of the archive into `pending` and `content`. Returns false at the archive's end.
  private func advance() throws -> Bool {
    switch stage {
    case .header(indices.count):
      stage = .listing(0)
    case .header(let position):
      let member: ZipMember = member(position)
      pending = member.header[...]
      checksums[position] = member.initialChecksum
      stage =
        member.kind == .file
        ? .block(position, try SourceFile(indices[position], of: source)) : .header(position + 1)
    case .block(let position, let file):
      let count: Int64 = min(file.remaining, ZipMember.blockBytes)
      pending = ZipMember.blockHeader(count: count)[...]
      content = (position, file, Int(count))
      if count < ZipMember.blockBytes { stage = .trailer(position) }
    case .trailer(let position):
      pending = member(position).trailer(checksum: checksums[position])[...]
      stage = .header(position + 1)
    case .listing(indices.count):
      pending = ZipMember.ending(count: indices.count, directory: directory)[...]
      stage = .done
    case .listing(let position):
      pending = member(position).listing(checksum: checksums[position], offset: offsets[position])[...]
      stage = .listing(position + 1)
    case .done:
      return false
    }
    return true
  }

  private func member(_ position: Int) -> ZipMember {
    ZipMember(indices[position], of: source, omittedBytes: omittedBytes)
  }
}

extension ZipMember {
  fileprivate init(_ index: Int, of source: SourceTree, omittedBytes: Int) {
    let attributes: Manifest.Attributes = source.manifest[index]
    let target: [UInt8] = source.manifest.symlinkTarget(of: index)
    let (kind, size): (Kind, Int64) =
      switch attributes.kind {
      case .file: (.file, attributes.size)
      case .folder: (.folder, 0)
      case .link: (.link, Int64(target.count))
      }
    self.init(
      path: Array(source.manifest.path(of: index).dropFirst(omittedBytes)), kind: kind, size: size,
      permissions: attributes.permissions,
      modified: FileTime(seconds: attributes.seconds), target: target)
  }
}
