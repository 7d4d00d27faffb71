import CNearbyLinux
import Glibc

/// Takes the program's code and constants out of this process's resident memory.
///
/// An idle service runs little of the code that it has touched since it started. The pages stay in the
/// kernel's file cache, which may then reuse them first, and each is mapped again when it is next needed.
package func releaseProgramCode() {
  ferry_each_loaded_object(
    { object, _, _ in
      guard let program = object?.pointee, let base = program.base else { return 1 }
      let segments = UnsafeBufferPointer(start: program.segments, count: Int(program.segment_count))
      let pageSize = Int(getpagesize())
      // A writable segment holds changes that the file lacks, so it must stay.
      for segment in segments where segment.p_type == PT_LOAD && segment.p_flags & UInt32(PF_W) == 0 {
        let start: Int = (Int(segment.p_vaddr) + pageSize - 1) / pageSize * pageSize
        let end: Int = Int(segment.p_vaddr + segment.p_filesz) / pageSize * pageSize
        if start < end { madvise(base + start, end - start, MADV_DONTNEED) }
      }
      // The first object is the program. The rest are libraries, whose pages other processes use too.
      return 1
    }, nil)
}
