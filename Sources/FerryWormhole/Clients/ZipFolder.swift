import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// The folder that a wormhole client's ZIP archive stands for, as a manifest and the content of each file.
///
/// The initialiser throws unless every member is a plain file or folder inside that folder, and all together
/// are no more than was offered. `unpack` never yields more than the manifest states. Its calls block.
struct ZipFolder {
  private static let slash = UInt8(ascii: "/")
  private static let stored: Int64 = 0
  private static let deflated: Int64 = 8

  private(set) var manifest = Manifest()
  /// The member of each file, by manifest index.
  private var files: [Int: ZipDirectory.Member] = [:]
  private let read: ZipDirectory.Read
  private let now: FileTime = .now

  init(
    named name: [UInt8], archiveBytes: Int64, offered: (bytes: Int64, files: Int),
    read: @escaping ZipDirectory.Read
  )
    throws
  {
    self.read = read
    // With NUL between the names, the order of the paths is the manifest's: a folder's content follows it.
    let listed: [(key: [UInt8], member: ZipDirectory.Member)] = try ZipDirectory(
      archiveBytes: archiveBytes, read: read
    )
    .members.map { (key: Array(try Self.names(of: $0).joined(separator: [0])), member: $0) }
    .sorted { $0.key.lexicographicallyPrecedes($1.key) }
    try add(name, at: 0, file: nil)
    var folders: [ArraySlice<UInt8>] = []
    for (key, member) in listed {
      let names: [ArraySlice<UInt8>] = key.split(separator: 0)
      let parents: [ArraySlice<UInt8>] = member.isFolder ? names : names.dropLast()
      do {
        let shared: Int = zip(folders, parents).prefix { $0 == $1 }.count
        for depth in shared..<parents.count { try add(Array(parents[depth]), at: depth + 1, file: nil) }
        folders = parents
        if !member.isFolder, let last = names.last { try add(Array(last), at: names.count, file: member) }
      } catch {
        throw Self.refusal(of: member, "\(error)")
      }
      guard manifest.totalBytes <= offered.bytes, files.count <= offered.files else {
        throw FerryError(.failed, "its ZIP archive holds more than was offered")
      }
    }
  }

  /// Passes the content of the file at `index` to `write`, and throws unless its size and checksum are right.
  func unpack(_ index: Int, to write: StagedArchive.Write) throws {
    guard let member = files[index] else { return }
    var size: Int64 = 0
    var checksum: UInt32 = 0
    func take(_ bytes: UnsafeRawBufferPointer) throws {
      try Task.checkCancellation()
      size += Int64(bytes.count)
      guard size <= member.size else { throw Self.refusal(of: member, "it is longer than it says") }
      checksum = crc32(continuing: checksum, bytes)
      try write(bytes)
    }
    let inflater: Inflater? = member.method == Self.deflated ? Inflater() : nil
    var offset: Int64 = try ZipDirectory.start(of: member, read: read)
    let end: Int64 = offset + member.packedSize
    // Members may share bytes, so an endless run of empty blocks could otherwise be read for each of them.
    guard member.packedSize <= member.size + member.size / 8 + WormholeLimits.memberOverhead else {
      throw ZipDirectory.damaged
    }
    while offset < end {
      let piece: [UInt8] = try read(offset, Int(min(end - offset, Int64(ResourceLimits.chunkBytes))))
      offset += Int64(piece.count)
      try piece.withUnsafeBytes { bytes in
        guard !bytes.isEmpty else { throw ZipDirectory.damaged }
        guard let inflater else { return try take(bytes) }
        guard try inflater.decode(bytes, take) else { throw ZipDirectory.damaged }
      }
    }
    guard size == member.size, checksum == member.checksum else { throw ZipDirectory.damaged }
  }

  private mutating func add(_ name: [UInt8], at depth: Int, file: ZipDirectory.Member?) throws(WireError) {
    let permissions: UInt16 = file.map { $0.mode & 0o777 == 0 ? 0o666 : $0.mode } ?? 0o777
    try manifest.append(
      depth: depth, name: name,
      Manifest.Attributes(
        kind: file == nil ? .folder : .file, size: file?.size ?? 0, permissions: permissions,
        seconds: now.seconds))
    files[manifest.count - 1] = file
  }

  /// Returns the names in a member's path. The archive's own folder, `./`, has none.
  private static func names(of member: ZipDirectory.Member) throws -> [[UInt8]] {
    guard [0, 0o100000, 0o040000].contains(member.mode & 0o170000) else {
      throw refusal(of: member, "it is neither a file nor a folder")
    }
    guard !member.isEncrypted, [stored, deflated].contains(member.method) else {
      throw refusal(of: member, "it is encrypted, or packed in an unknown way")
    }
    guard member.path.first != slash else { throw refusal(of: member, "a path is absolute") }
    let parts: [ArraySlice<UInt8>] = member.path.split(separator: slash).filter {
      !$0.elementsEqual(".".utf8)
    }
    guard member.isFolder || !parts.isEmpty else { throw refusal(of: member, "a name is empty") }
    return try parts.indices.map { depth in
      let name: [UInt8] = NameCandidates.shortened(
        Array(parts[depth]), isFolder: member.isFolder || depth < parts.count - 1)
      do {
        try RelativePath.validate(name: name)
      } catch {
        throw refusal(of: member, "\(error)")
      }
      return name
    }
  }

  private static func refusal(of member: ZipDirectory.Member, _ reason: String) -> FerryError {
    FerryError(
      .failed, "its ZIP archive holds \(quoted(String(decoding: member.path, as: UTF8.self))): \(reason)")
  }
}

extension ZipDirectory.Member {
  fileprivate var isFolder: Bool { path.last == UInt8(ascii: "/") }
}
