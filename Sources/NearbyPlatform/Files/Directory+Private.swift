import CNearbyLinux
import Glibc

extension Directory {
  /// Opens a folder for the user's files, first making it and any missing parents for that user alone.
  ///
  /// A folder that exists keeps its mode. One that is made where a group or an access list is passed on is as open
  /// as those say, since the user has set that place up for sharing.
  package init(creatingPrivate path: LocalPath, observer: (any FileObserver)? = nil) throws(SystemError) {
    do {
      try self.init(at: path, observer: observer)
    } catch {
      guard error.code == ENOENT && path.parent != path && !path.name.isEmpty else { throw error }
      let parent = try Directory(creatingPrivate: path.parent)
      try self.init(creating: path, permissions: try parent.permissionsForPrivateFolder(), observer: observer)
    }
  }

  private func permissionsForPrivateFolder() throws(SystemError) -> UInt16 {
    let hasAccessList: Bool = descriptor.withNumber { fgetxattr($0, "system.posix_acl_default", nil, 0) > 0 }
    if hasAccessList { return 0o777 }
    return try status().inheritedGroup == nil ? 0o700 : 0o770
  }
}
