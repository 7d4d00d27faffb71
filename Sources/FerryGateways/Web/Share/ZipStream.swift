import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// Some entries of a source as a ZIP file, made while it is read. It keeps 12 bytes a member.
final class ZipStream: Download {
  /// What comes next.
  private enum Stage {
    case header(Int)
    case block(Int, SourceFile)
    case trailer(Int)
    case listing(Int)
    case done
  }

  let length: Int64
  private let source: SourceTree
  private let indices: Range<Int>
  private let directory: Range<Int64>
  private var offsets: [Int64] = []
  private var checksums: [UInt32]
  private var stage: Stage = .header(0)
  private var pending: ArraySlice<UInt8> = []
  /// The unread part of a block, which follows `pending`.
  private var content: (position: Int, file: SourceFile, count: Int)?

  init(_ indices: Range<Int>, of source: SourceTree) {
    self.source = source
    self.indices = indices
    checksums = Array(repeating: 0, count: indices.count)
    var offset: Int64 = 0
    var listings: Int64 = 0
    for index in indices {
      let member = ZipMember(index, of: source)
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

  /// The checksums of what is skipped are needed later, so it has to be read.
  func skip(_ count: Int64) throws -> Int64 {
    let scrap = Buffer(capacity: Int(min(count, Int64(Buffer.pooledCapacity))))
    return Int64(try scrap.withStorage { try read(into: $0) })
  }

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
        ? .block(position, try SourceFile(indices.lowerBound + position, of: source)) : .header(position + 1)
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

  private func member(_ position: Int) -> ZipMember { ZipMember(indices.lowerBound + position, of: source) }
}

extension ZipMember {
  fileprivate init(_ index: Int, of source: SourceTree) {
    let attributes: Manifest.Attributes = source.manifest[index]
    let target: [UInt8] = source.manifest.symlinkTarget(of: index)
    let (kind, size): (Kind, Int64) =
      switch attributes.kind {
      case .file: (.file, attributes.size)
      case .folder: (.folder, 0)
      case .link: (.link, Int64(target.count))
      }
    self.init(
      path: source.manifest.path(of: index), kind: kind, size: size, permissions: attributes.permissions,
      modified: FileTime(seconds: attributes.seconds), target: target)
  }
}
