import CNearbyLinux
import Glibc

extension Directory {
  /// Opens a folder for the user's files. The folder and its parents are created if they are missing, with
  /// access for that user alone.
  ///
  /// An existing folder keeps its mode. If the parent passes on a group or an access control list, a new
  /// folder grants the access that those specify, because the user has set up that place for sharing.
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
