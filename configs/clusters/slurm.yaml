# Dask workers as Slurm jobs: `sbc-wsi cohort slides -o results --cluster slurm`. Copy this file to change it.
jobs: 4                # workers at once; each runs one slide at a time
slurm:                 # the arguments of dask_jobqueue.SLURMCluster
  cores: 16
  memory: 16GB
  walltime: "08:00:00"
  # queue: gpu
  # account: my-lab
  # interface: ib0
  # job_extra_directives: ["--gres=gpu:1"]
  # job_script_prologue: ["module load cuda"]
