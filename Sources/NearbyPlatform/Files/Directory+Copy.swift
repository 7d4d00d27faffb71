extension Directory {
  /// Copies an item and all that is in it, with times and modes, and flushes the copy. Pipes, sockets and
  /// devices are left out, and runs of zeros become holes.
  package func copyTree(_ name: [UInt8], to newName: [UInt8], in destination: Directory) throws {
    try Task.checkCancellation()
    guard let status = try status(of: name) else { return }
    let copy: any OpenItem
    switch status.kind {
    case .special:
      return
    case .link:
      try destination.makeLink(newName, to: try linkTarget(of: name))
      return try destination.setModified(status.modified, of: newName)
    case .file:
      let file: File = try destination.createFile(newName, permissions: 0o600)
      try openFile(name).copy(to: file)
      copy = file
    case .directory:
      try destination.makeDirectory(newName, permissions: 0o700)
      let source: Directory = try openDirectory(name)
      let folder: Directory = try destination.openDirectory(newName)
      for child in try source.names() { try source.copyTree(child, to: child, in: folder) }
      copy = folder
    }
    try copy.setPermissions(status.permissions)
    try copy.setModified(status.modified)
    try copy.flush()
  }
}

extension File {
  fileprivate func copy(to destination: File) throws {
    let buffer: Buffer = Buffer(capacity: Buffer.pooledCapacity)
    var offset: Int64 = 0
    repeat {
      try Task.checkCancellation()
      buffer.count = try buffer.withStorage { try read(into: $0, at: offset) }
      try buffer.withBytes { if !isAllZeros($0) { try destination.write($0, at: offset) } }
      offset += Int64(buffer.count)
    } while buffer.count > 0
    try destination.resize(to: offset)
  }
}
