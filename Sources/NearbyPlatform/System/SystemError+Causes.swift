import Glibc

/// Names for the `errno` values that callers handle, so that the callers need not import Glibc.
extension SystemError {
  package var isOutOfSpace: Bool { code == ENOSPC || code == EDQUOT }
  package var isAlreadyThere: Bool { code == EEXIST || code == ENOTEMPTY }
  /// Whether the call failed because nothing has the name, so a file of that name could still be created.
  package var isAbsent: Bool { code == ENOENT }
  package var isDenied: Bool { code == EACCES || code == EPERM }
  package var isAcrossFileSystems: Bool { code == EXDEV }
  /// Whether the call failed because the file is gone, or because a file of another kind has its name.
  package var isMissing: Bool { code == ENOENT || code == ENOTDIR || code == ELOOP }
  /// Whether the file system refused a name. FAT, exFAT, NTFS, SMB, SFTP and strict ZFS use these codes.
  package var isForbiddenName: Bool { [EINVAL, EILSEQ, ENAMETOOLONG, EBADMSG].contains(code) }
  /// Whether the file system lacks the operation. Some file systems report that as EPERM, as FAT does for
  /// symlinks.
  package var isUnsupported: Bool { code == EPERM || code == EOPNOTSUPP || code == ENOSYS }

  package static var connectionRefused: SystemError { SystemError(ECONNREFUSED, "connect") }

  package var isPortTaken: Bool { code == EADDRINUSE }
  /// Whether the process or the kernel has run out of descriptors, or of memory for sockets.
  package var isOutOfDescriptors: Bool { [EMFILE, ENFILE, ENOBUFS, ENOMEM].contains(code) }
  /// Whether a connection failed because nothing listens at the address.
  package var isConnectionRefused: Bool { code == ECONNREFUSED }
  package var isClosedPipe: Bool { code == EPIPE }
}
